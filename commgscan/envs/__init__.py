"""The PettingZoo envs that `commgscan.env` builds."""
