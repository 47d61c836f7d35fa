"""How much of a device's memory a batch can come to, and so which requests it takes.

The bound holds even if no two draws agree and all hit their cap. It covers the trunks that other
views keep, the keys and values, the masks, the logits, and the largest pass's activations.
"""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from vlmcal.engine.forest import capacity_for, is_padded
from vlmcal.engine.model import VisionLanguageModel
from vlmcal.engine.runner import PreparedView
from vlmcal.engine.sampler import working_bytes

MOST_PROMPT_TOKENS = 16_384  # more in one pass would gain no speed
KEPT_SHARE = 0.5  # of the budget, for the trunks of all views that are held at once
LOGIT_COPIES = 4  # the prompts', a step's, and two more while Gemma caps them
MASK_BYTES = (
    6  # two copies as booleans, and one in 32 bits while a window or a pruning is worked out
)
RECURRENT_COPIES = 16  # of a token's values in float32, in the reference delta rule
RECURRENT_CHUNK = 64  # to a multiple of which that pads a prompt


@dataclass(frozen=True)
class Sizes:
    """In bytes. Where layers are spread, keys and values are those of the fullest GPU."""

    token: int  # keys and values
    token_in_a_layer: int
    row: int  # recurrent states
    activations: int  # of a token, within one layer of the language model
    patch: int  # the same in the vision encoder
    patch_values: int  # not bytes but the pixel values in a patch
    query: int
    mask: int  # for one query and one slot, in all its forms
    logits: int  # of a row
    vocabulary: int

    @classmethod
    def of(cls, network: Any) -> "Sizes":
        config, number = network.config.get_text_config(), network.dtype.itemsize
        text = _numbers(config)
        vision = _numbers(getattr(network.config, "vision_config", None) or config)
        heads = text["num_attention_heads"] or 32
        size = text["head_dim"] or (text["hidden_size"] or 4096) // heads
        groups = heads // (text["num_key_value_heads"] or heads)
        values = text["linear_num_value_heads"] * text["linear_value_head_dim"]
        # A recurrent layer keeps a matrix, and the last queries, keys and values that it convolves.
        state = 4 * values * (text["linear_key_head_dim"] + 3 * text["linear_conv_kernel_dim"])
        tokens, rows = Counter[Any](), Counter[Any]()
        shapes = [(size, groups, None)]  # Gemma's layers differ in these, and in their window
        for layer in getattr(network.get_decoder(), "layers", ()):
            device, own = next(layer.parameters()).device, getattr(layer, "self_attn", None)
            if hasattr(layer, "linear_attn"):
                rows[device] += state
            else:
                own_size = getattr(own, "head_dim", size)
                own_groups = getattr(own, "num_key_value_groups", groups)
                shapes.append((own_size, own_groups, getattr(own, "sliding_window", None)))
                tokens[device] += 2 * heads // own_groups * own_size * number
        in_a_layer = max(2 * heads // groups * size * number for size, groups, _ in shapes)
        query = heads * max(size for size, *_ in shapes) * number
        # LLaVA keeps the output of every layer of its vision encoder, to choose one afterwards.
        outputs = vision["num_hidden_layers"] * vision["hidden_size"] * number
        return cls(
            token=max(tokens.values(), default=in_a_layer * (text["num_hidden_layers"] or 32)),
            token_in_a_layer=in_a_layer,
            row=max(rows.values(), default=0),
            activations=_activations(text, number) + 4 * query + 4 * RECURRENT_COPIES * values,
            patch=_activations(vision, number) + outputs,
            patch_values=3
            * (vision["temporal_patch_size"] or 1)
            * (vision["patch_size"] or 14) ** 2,
            query=query,
            mask=MASK_BYTES + number * sum(groups for _, groups, _ in set(shapes[1:] or shapes)),
            logits=text["vocab_size"] * number,
            vocabulary=text["vocab_size"],
        )


@dataclass
class _Tree:
    """What a batch asks about one view."""

    trunk: int
    prompts: dict[tuple[str, str], int] = field(default_factory=dict)  # tokens after the image
    draws: int = 0
    drawn: int = 0  # tokens, in all draws
    longest: int = 0  # of a row, with its trunk


class Load:
    """A batch as it is put together, and the most memory that it can take."""

    def __init__(
        self, model: VisionLanguageModel, sizes: Sizes, path: str, held: Iterable[PreparedView]
    ) -> None:
        self._model, self._sizes, self._path = model, sizes, path
        self._kept = [prepared for prepared in held if prepared.trunk is not None]
        self._trees: dict[PreparedView, _Tree] = {}
        self._encoding = self._blind_tokens = self._blind_replies = 0
        self.prompts = self.prompt_tokens = 0

    def add(
        self,
        prepared: PreparedView,
        prompt: tuple[str, str],
        *,
        words: int,
        draws: int,
        max_tokens: int,
        is_blind: bool,
    ) -> None:
        """One request, whose prompt has `words` tokens after the image."""
        if prepared not in self._trees:
            self._trees[prepared] = _Tree(_length(prepared))
            if prepared.inputs and prepared.trunk is None:
                self._encoding = max(self._encoding, self._to_encode(prepared))
        tree = self._trees[prepared]
        if prompt not in tree.prompts:
            tree.prompts[prompt] = words
            self.prompts, self.prompt_tokens = self.prompts + 1, self.prompt_tokens + words
        tree.draws, tree.drawn = tree.draws + draws, tree.drawn + draws * max_tokens
        tree.longest = max(tree.longest, tree.trunk + words + max_tokens)
        if is_blind:
            self._blind_tokens += 2 * (words + max_tokens)  # with the padding and the template
            self._blind_replies += max_tokens

    def bytes(self) -> int:
        sizes, trees = self._sizes, list(self._trees.values())
        rows = max(self.prompts, sum(tree.draws for tree in trees))
        held, in_a_pass = self._as_forest(trees) if self._path == "forest" else self._as_rows(trees)
        held += sum(trunk_bytes(sizes, kept) for kept in self._kept if kept not in self._trees)
        held += LOGIT_COPIES * rows * sizes.logits
        sampling = working_bytes(self._model.device, rows, sizes.vocabulary)
        blind = self._blind_tokens * sizes.activations + 12 * self._blind_replies * sizes.vocabulary
        return held + max(in_a_pass, self._encoding, sampling, blind)

    def _as_forest(self, trees: list[_Tree]) -> tuple[int, int]:
        """The bytes that are held throughout, and those of the largest pass."""
        sizes, words = self._sizes, [sum(tree.prompts.values()) for tree in trees]
        slots = [
            int(capacity_for(tree.trunk + own + tree.drawn, tree.draws))
            for tree, own in zip(trees, words, strict=True)
        ]
        first = max(
            int(capacity_for(t.trunk + own, 0)) for t, own in zip(trees, words, strict=True)
        )

        def total(by_tree: list[int]) -> int:
            return max(by_tree) * len(trees) if is_padded(self._model.device) else sum(by_tree)

        def one_pass(tokens: list[int], length: int) -> int:
            by_place = length * sizes.mask + 3 * sizes.query
            return sum(tokens) * sizes.activations + total(tokens) * by_place

        passes = one_pass(words, first), one_pass([tree.draws for tree in trees], max(slots))
        # While the trees are pruned, one layer is held twice.
        return total(slots) * (sizes.token + sizes.token_in_a_layer), max(passes)

    def _as_rows(self, trees: list[_Tree]) -> tuple[int, int]:
        """The same where each prompt, and then each draw, has a padded copy of its own."""
        sizes, longest = self._sizes, max(tree.longest for tree in trees)
        rows = max(self.prompts, sum(tree.draws for tree in trees))
        trunks = sum(tree.trunk * sizes.token + sizes.row for tree in trees)
        held = trunks + (rows + self.prompts) * (longest * sizes.token + sizes.row)
        tokens = self.prompt_tokens + RECURRENT_CHUNK * self.prompts
        prompts = tokens * sizes.activations + self.prompt_tokens * longest * sizes.mask
        prompts += self.prompts * longest * 2 * sizes.query  # keys and values, for every head
        step = rows * (sizes.activations + 2 * longest * sizes.token_in_a_layer + 2 * sizes.row)
        return held, max(prompts, step)

    def _to_encode(self, prepared: PreparedView) -> int:
        sizes, pixels, length = self._sizes, prepared.inputs["pixel_values"], _length(prepared)
        vision = pixels.numel() // sizes.patch_values * sizes.patch + 3 * pixels.nbytes
        # Only Gemma, whose image tokens all see each other, makes masks for this pass.
        masks = 4 * length**2 * ("image_position_ids" in prepared.inputs) * pixels.itemsize
        language = (length + RECURRENT_CHUNK) * sizes.activations + masks + sizes.logits
        together = self._model.images_in_a_pass(length) if self._path == "forest" else 1
        return int(together * (vision + language))


def trunk_bytes(sizes: Sizes, prepared: PreparedView) -> int:
    return _length(prepared) * sizes.token + sizes.row


def _length(prepared: PreparedView) -> int:
    """Of its trunk, which the plain path does without."""
    return int(prepared.inputs["input_ids"].shape[1]) if prepared.inputs else 0


def _numbers(config: Any) -> Counter[str]:
    """A configuration's whole numbers, of a list the greatest, and 0 for any that it lacks."""
    listed = {k: v if isinstance(v, list | tuple) else [v] for k, v in config.to_dict().items()}
    return Counter({k: max(v) for k, v in listed.items() if {*map(type, v)} == {int}})


def _activations(config: Counter[str], number: int) -> int:
    """Three values across the feed-forward layer, and a few of the residual, some in float32."""
    hidden = config["hidden_size"] or config["mm_embed_dim"]
    inner = config["intermediate_size"] or 4 * hidden
    return number * (3 * inner + 8 * hidden) + 3 * 4 * hidden
