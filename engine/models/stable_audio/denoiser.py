"""The library's transformer, with all that depends on the conditioning alone taken out of the steps.

It is a second arrangement of the same modules, so the library's own calls still work, and can check it.
"""

from __future__ import annotations

import copy
from typing import Any

from torch import Tensor, nn

from engine.models.stable_audio.attention import CrossAttention, SelfAttention, Text, is_usual, rotations


def _with(module: nn.Module, **children: nn.Module | None) -> Any:
    """A twin that shares all of the module's weights and parts but these."""
    twin = copy.copy(module)
    twin._modules = module._modules | children
    return twin


class _NothingToInpaint(nn.Module):
    """A block's embedding of the inpainting inputs, which are zeros in every frame."""

    def __init__(self, embed: Any) -> None:
        super().__init__()
        self.frame = embed(embed[0].weight.new_zeros(embed[0].in_features))

    def forward(self, zeros: Tensor) -> Tensor:
        return self.frame.expand(*zeros.shape[:2], -1)


class _Block(nn.Module):
    """The transformer hands every block the same arguments, and this picks out its own."""

    def __init__(self, block: Any, usual: bool, halfway: bool) -> None:
        super().__init__()
        parts: dict[str, nn.Module] = {}
        if usual:
            parts = {
                "self_attn": SelfAttention(block.self_attn),
                "cross_attn": CrossAttention(block.cross_attn),
            }
        if block.to_local_embed:
            parts["to_local_embed"] = _NothingToInpaint(block.to_local_embed)
        self.block, self.halfway = _with(block, **parts), halfway

    def forward(
        self, x: Tensor, states: list[Tensor], texts: list[Text], turns: tuple[Tensor, ...], **inputs: Any
    ) -> Tensor:
        if texts:
            inputs |= {"context": texts[self.block.layer_ix], "rotary_pos_emb": turns}
        x = self.block(x, **inputs)
        if self.halfway:
            states.append(x)
        return x


class Denoiser:
    def __init__(self, dit: Any) -> None:
        self.dit, transformer = dit, dit.transformer
        self.usual = is_usual(transformer)
        halfway = max(len(transformer.layers) // 2 - 1, 0)
        self.blocks = [_Block(block, self.usual, i == halfway) for i, block in enumerate(transformer.layers)]
        rotary = None if self.usual else transformer.rotary_pos_emb
        self.twin = _with(
            dit,
            transformer=_with(transformer, layers=nn.ModuleList(self.blocks), rotary_pos_emb=rotary),
            to_cond_embed=nn.Identity(),
            to_global_embed=nn.Identity(),
        )

    def condition(self, inputs: dict[str, Tensor], frames: int) -> dict[str, Any]:
        """From the inputs of the library's `_forward` to those of a call."""
        transformer, tokens = self.dit.transformer, self.dit.to_cond_embed(inputs["cross_attn_cond"])
        known: dict[str, Any] = {"cross_attn_cond": tokens, "texts": [], "turns": ()}
        if "global_embed" in inputs:
            known["global_embed"] = self.dit.to_global_embed(inputs["global_embed"])
        if self.usual:
            prepended = inputs["prepend_cond"].shape[1] if "prepend_cond" in inputs else 0
            known["turns"] = rotations(transformer, transformer.num_memory_tokens + prepended + 1 + frames)
            known["texts"] = [block.block.cross_attn.read(tokens) for block in self.blocks]
        return inputs | known

    def __call__(
        self, latent: Tensor, times: Tensor, conditioning: dict[str, Any], thrifty: bool
    ) -> tuple[Tensor, Tensor]:
        """The output and the state halfway up. If `thrifty`, a backward pass runs each block again."""
        states: list[Tensor] = []
        output = self.twin._forward(
            latent.mT, times, use_checkpointing=thrifty, states=states, **conditioning
        )
        return output.mT.float(), states.pop()[:, -latent.shape[1] :].float()
