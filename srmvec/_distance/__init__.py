"""W -> the embedding z, whose unit rows give the distances 1 - z_i . z_j.

`Bases` holds the eigenpairs of one graph, and `embed` weighs them into an `Embedding`.
"""

from .embedding import Bases, Basis, Embedding, embed, leading_components
from .scales import best_embedding

__all__ = ["Bases", "Basis", "Embedding", "best_embedding", "embed", "leading_components"]
