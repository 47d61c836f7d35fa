"""An image encoder's features of photos, their place in the store, and the head on them."""

from vlmcal.decider.encoding.encoder import Encoder
from vlmcal.decider.encoding.spec import EncoderSpec, find_encoder

__all__ = ["Encoder", "EncoderSpec", "find_encoder"]
