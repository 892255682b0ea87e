# Pujol & Poli (1998): 20 runs with threshold neurons, and 20 with threshold and tanh.
arms:
  tracker:
    problem: tracker
    algorithms: [pdgp]
    pdgp:
      activations: [[threshold], [threshold, tanh]]
    trials: 20
    population: 100
    generations: 500
