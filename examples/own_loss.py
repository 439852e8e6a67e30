"""A loss with weights of its own. From this folder:

commgscan train --method simple --set losses.decode.use=own_loss:Decode --set losses.decode.weight=0.3
"""

from torch import Tensor, nn

from commgscan.channel import channel_of
from rllib_models import Batch, declare


@declare(ranges={"weight": "0.01:3:log"})
class Decode(nn.Module):
    """A decoder must recover the concept from the message's probabilities, which trains the speaker too."""

    def __init__(self, settings, width: int = 32):
        super().__init__()
        self.values, words = settings.most_values, len(settings.attributes) * settings.most_values
        self.decoder = nn.Sequential(
            nn.Linear(channel_of(settings).signal_size, width), nn.ReLU(), nn.Linear(width, words)
        )

    def forward(self, batch: Batch) -> Tensor:
        """The decoder's cross-entropy."""
        guesses = self.decoder(batch.message_logits.softmax(-1).flatten(1))
        return nn.functional.cross_entropy(guesses.view(-1, self.values), batch.concepts.flatten())
