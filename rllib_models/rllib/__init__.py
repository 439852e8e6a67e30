"""What RLlib users import. These classes call the training core, and hold no learning logic of their own."""
