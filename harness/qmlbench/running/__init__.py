"""From suites to stored trials: planning, clock, budgets, executors and resume."""
