"""How often the verdicts are wrong, and how often they find a planted advantage."""
