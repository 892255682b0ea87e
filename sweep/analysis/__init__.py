"""From a result folder to statistics, figures and a report. Nothing here runs a trial."""
