"""Learning on Comm-gSCAN: networks, intrinsic rewards and RLlib algorithms. Only `adapters` imports RLlib."""
