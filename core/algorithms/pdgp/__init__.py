"""Pujol and Poli (1998): evolving a recurrent network's topology, weights and activations together."""
