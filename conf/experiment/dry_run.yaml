# A few seconds of everything, to see that it works.
arms:
  pulse:
    problem: pulse
    algorithms: [ga, pso, bs]
    networks: [5x1, 2x2, 3x3]
    trials: 4
    population: 50
    generations: 200
  tracker:
    problem: tracker
    algorithms: [pdgp]
    pdgp:
      activations: [[threshold], [threshold, tanh]]
    trials: 4
    population: 100
    generations: 30
