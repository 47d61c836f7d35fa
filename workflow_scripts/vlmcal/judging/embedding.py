"""Cluster the draws behind the hallucination scores."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import polars as pl
from scipy.sparse.csgraph import connected_components

from vlmcal.data.questions import ASKED, with_options
from vlmcal.engine.finite import NotFiniteError
from vlmcal.stats.arrays import Floats
from vlmcal.strategies.evidence import CLUSTERED

Embed = Callable[[list[str]], Floats]  # to unit vectors


def cluster_draws(answers: pl.DataFrame, embed: Embed, similarity: float) -> pl.DataFrame:
    """Number each draw's cluster within its question. Unparsed draws form cluster -1.

    Open answers cluster by connected components of cosine similarity, and all others by equality.
    """
    draws = with_options(answers).filter(pl.col("role").is_in(CLUSTERED))
    distinct = draws.drop_nulls("answer").group_by(ASKED).agg(pl.col("answer").unique().sort())
    ambiguous = distinct.filter(pl.col("answer").list.len() > 1, kind="open")
    texts = sorted({text for group in ambiguous["answer"].to_list() for text in group})
    vector_of = dict(zip(texts, embed(texts), strict=True)) if texts else {}
    if failed := [text for text, vector in vector_of.items() if not np.isfinite(vector).all()]:
        raise NotFiniteError("the embedder", f"the answer {failed[0][:200]!r}")

    def clusters(kind: str, group: list[str]) -> list[int]:
        if kind != "open" or len(group) == 1:
            return list(range(len(group)))
        vectors = np.array([vector_of[text] for text in group])
        return [int(label) for label in connected_components(vectors @ vectors.T >= similarity)[1]]

    numbered = [clusters(*row) for row in distinct.select("kind", "answer").iter_rows()]
    lookup = distinct.with_columns(cluster=pl.Series(numbered, dtype=pl.List(pl.Int64)))
    return draws.join(
        lookup.explode("answer", "cluster"),
        on=[*ASKED, "answer"],
        how="left",
        nulls_equal=True,
        maintain_order="left",
    ).select(*ASKED, "role", "answer", "mean_logprob", pl.col("cluster").fill_null(-1))


def embed_with(folder: Path, texts: list[str]) -> Floats:
    """Embed on the CPU in float32. The model is small, and its results then repeat everywhere."""
    from sentence_transformers import SentenceTransformer
    from transformers.utils import logging

    logging.disable_progress_bar()
    embedder = SentenceTransformer(str(folder), device="cpu")
    return np.asarray(embedder.encode(texts, normalize_embeddings=True, batch_size=128))
