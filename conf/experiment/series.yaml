# Fit or forecast a table of your own: series.path=FILE series.targets=[NAME].
# Without a path it forecasts the Mackey-Glass series.
arms:
  series:
    problem: series
    algorithms: [ga, pso, bs]
    networks: [1x2, 1x4, 2x3]
    trials: 5
    population: 50
    generations: 1000
