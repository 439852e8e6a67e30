"""The `TorchModelV2`s, the callback and the project's algorithm, on RLlib's old API stack."""
