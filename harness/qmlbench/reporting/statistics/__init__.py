"""From trials to verdicts: who is compared with whom, by how much they differ, and how sure that is."""
