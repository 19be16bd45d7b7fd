"""What the node costs around the network."""
