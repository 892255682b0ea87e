# The fastest and the smallest network that clear the John Muir trail: each is a limit, tightened in turn.
arms:
  fastest:
    problem: tracker
    algorithms: [distinct]
    tracker:
      steps: [188, 184, 180, 176, 172, 168, 164, 160]
    trials: 8
    population: 100
    evaluations: 1000000
  smallest:
    problem: tracker
    algorithms: [distinct]
    distinct:
      hidden: [4, 3, 2]
    trials: 8
    population: 100
    evaluations: 1000000
