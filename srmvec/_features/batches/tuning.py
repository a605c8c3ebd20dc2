"""The numbers that steer batch correction. `benchmarks/batches.py` measures a change to one."""

# Sizes, which bound the time and the fitted record.
SAMPLE = 20_000  # objects that are fitted, shared equally among the batches
LEAST_SAMPLE = 200  # of each batch, however many batches there are
MATCHED = 500  # objects of a batch that look for partners
REFERENCE = 2_000  # objects among which they look

COMPONENTS = 40  # more add noise, which blurs the pairs
FARTHEST = 10  # typical radii; an object further out is drawn in, or it would set the components

# The shift of a whole batch.
PARTNERS = 15  # the most neighbours among which a pair must be mutual
OBJECTS_PER_PARTNER = 4  # a small batch has fewer, or they would reach into other classes
MATCHINGS = 2  # with more, the shift drifts to where the reference is densest
SHIFT_COST = 0.2  # a shift must bring objects nearer by this share of its length
SPREAD_PRIOR = 10  # objects without spread, added so that a tiny batch is not the first reference

# The offsets inside cells.
ROUNDS = 4  # each has other cells, to leave no seam; more wear away a class of one batch
OBJECTS_PER_CELL = 40  # with fewer, each batch of a small study gets cells of its own
MOST_CELLS = 40
KMEANS_STEPS = 8  # cells need only be compact, not converged
SOFTNESS = 0.6  # of a cell's border, as a share of the median squared distance to a centre
OFFSET_PRIOR = 2  # objects without an offset, added to each batch in each cell
UNUSUAL_GAP = 4  # a squared gap this many times the batch's median is closed only by half

# What the user is told.
MIXING_SAMPLE = 2_000  # objects, which measure the mixing to about 0.02
MIXING_NEIGHBORS = 10  # few enough to lie within a class
LONE_SHARE = 0.05  # a cluster is of one batch if it has this share of the others that chance gives
LEAST_EXPECTED = 5  # of those others; with fewer, chance alone often gives none
TINY = 5  # objects, below which a batch gets a warning
LEAST_LABELS = 3  # per class; fewer often fall into different batches by chance
