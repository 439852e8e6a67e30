"""The paper's claims, the reproduction with its page and figures, and the challenge."""
