"""W -> the embedding z, whose unit rows give the distances 1 - z_i . z_j.

`Bases` holds the eigenpairs of one graph, and `embed` weighs them into an `Embedding`.
"""

from .embedding import Bases, Basis, Embedding, embed
from .scales import best_scale, merit, modularity

__all__ = ["Bases", "Basis", "Embedding", "best_scale", "embed", "merit", "modularity"]
