# Our best way to clear the John Muir trail in 200 steps. A run ends there, or at a million evaluations.
arms:
  tracker_best:
    problem: tracker
    algorithms: [distinct]
    trials: 100
    population: 100
    evaluations: 1000000
