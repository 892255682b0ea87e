# Breeding Swarms that evolve topology, against fixed networks and PDGP, at each paper's count of evaluations.
variants:
  never_remove: {base: bs_topology, remove_rate: 0}
  more_room: {base: bs_topology, max_nodes: 24}
arms:
  pulse:
    problem: pulse
    algorithms: [bs, bs_topology, never_remove, more_room]
    networks: [2x1, 1x2, 3x1, 1x3, 4x1, 2x2, 1x4, 5x1, 1x5, 6x1, 3x2, 2x3, 7x1, 4x2, 12x1]
    trials: 100
    population: 50
    evaluations: 100000
  pulse_pdgp:
    problem: pulse
    algorithms: [pdgp]
    trials: 100
    population: 100
    evaluations: 100000
  tracker:
    problem: tracker
    algorithms: [ga, pso, bs, bs_topology, pdgp]
    networks: [1x2, 1x5, 1x12]
    trials: 50
    population: 100
    evaluations: 50000
