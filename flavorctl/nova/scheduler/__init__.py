"""A model of Nova's scheduler: the hosts that a request can land on, and why it cannot on the others."""
