# Breeding Swarms that evolve topology, against fixed networks and PDGP, at each paper's count of evaluations.
variants:
  never_remove: {base: bs_topology, remove_rate: 0}
  free_nodes: {base: bs_topology, node_price: 0}
  more_room: {base: bs_topology, max_nodes: 24}
arms:
  pulse:
    problem: pulse
    algorithms: [bs, bs_topology, never_remove, free_nodes, more_room]
    networks: [
      1x2, 1x3, 1x4, 1x5, 1x6, 1x7, 1x8, 2x1, 2x2, 2x3, 2x4,
      3x1, 3x2, 3x3, 4x1, 4x2, 5x1, 6x1, 7x1, 8x1, 12x1,
    ]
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
    algorithms: [ga, pso, bs, bs_topology, never_remove, pdgp]
    networks: [1x2, 1x5, 1x12]
    trials: 50
    population: 100
    evaluations: 50000
