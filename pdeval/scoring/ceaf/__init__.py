"""CEAF, the one measure that does not add up over factors.

CEAF matches clusters to gold clusters one to one, so that the sum of their similarities is as large
as possible. Picture a graph with an *edge* wherever a cluster and a gold cluster overlap, weighted
by twice the size of the overlap, over the sum of their two sizes.

Let the gold cluster {1 2 3 4} be spread over two factors, each of which joins its two tuples or
not. {1 2} has similarity 2/3 with it, and {1} has 2/5. Only one cluster can have it, so the total
is 2/3 if either factor joins its pair, and else 2/5: a maximum over the factors, and not a sum.
Such a gold cluster is *contested*, and the factors that compete for it are *linked*.

Most gold clusters lie within one factor, so the work goes in three steps:

1. `similarity` settles all that a world can decide by itself, and books it in the tally.
2. `joint` makes one factor of each group of linked factors, with all combinations of their worlds,
   and matches each combination. The tally then adds up again.
3. Where the combinations are too many, `bounds` finds one tally that is too low and one that is
   too high in every world.

`matching` solves the matchings themselves.
"""
