"""Variational models against classical rivals, and the replica of "Better than classical?"."""
