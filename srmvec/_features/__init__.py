"""The user's views -> the `Features` that every later step works on.

`build_features` scales and weighs the views, and gives the `Order` in which all steps hold the
objects. `remove_batches` replaces the views by their components, without batches and covariates.
`match_views` and `scale_new` bring new objects into fitted features.
"""

from .batches import Batches, Effects, Round
from .building import build_features, given_codes
from .features import (
    Features,
    Order,
    Removal,
    Smoothing,
    View,
    leading_components,
    match_views,
    object_order,
    scale_new,
    view_informativeness,
    view_support,
)
from .removal import (
    check_batches,
    check_new_batches,
    correct_new,
    corrected_components,
    lone_batches,
    mixing_of,
    of_components,
    remove_batches,
    unsmoothed,
    warn_if_confounded,
    with_new_batches,
)
from .scaler import COUNTED, PROJECTED, SCALINGS, Scaler, recoded, row_blocks, unprojected
from .scaling import bytes_for_scaling, scale_view
