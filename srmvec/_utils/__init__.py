"""Threads, memory, progress and messages; one k-means, neighbour search and eigensolver."""

from .communities import (
    Tree,
    agreement,
    agreements,
    contingency,
    graph_tree,
    inside_weights,
    leaves_of,
    louvain,
    modularities,
    modularity,
    refine,
    shuffled_louvain,
    ward_tree,
)
from .eigenpairs import (
    Components,
    gram,
    lowest_eigenpairs,
    principal_components,
    random_start,
    tall_product,
)
from .kmeans import (
    cluster_means,
    k_means,
    mean_directions,
    nearest_centers,
    nearest_prototypes,
)
from .memory import require_memory
from .messages import (
    ConvergenceWarning,
    Message,
    Option,
    Row,
    check_choice,
    check_real,
    check_type,
    check_whole,
    listed,
    progress_bar,
    require,
    spelled,
    warn,
)
from .neighbors import (
    CellIndex,
    local_grams,
    most_similar,
    nearest_similarity,
    neighbors_of,
    similarities,
)
from .rows import (
    Rows,
    greatest_entries,
    kernel_parts,
    one_below_another,
    padded_columns,
    per_entry,
    row_shares,
    side_by_side,
    squared_lengths,
    unit_rows,
    weighted_links,
    with_entries,
)
from .threads import (
    even_slices,
    in_threads,
    inner_threads,
    resolve_threads,
    shared_slices,
    short_slices,
    show_config,
    single_blas,
    two_at_a_time,
)
from .valley import (
    VALLEY_LEVEL,
    find_valley,
    parted_groups,
    valley_p_value,
    valley_p_values,
)
