"""Why links go wrong: how the fields compare in wrong pairs, and how they do in right links.

A pair is of one of three *kinds*: a false link, a missed link, or a right link. In each field it
has a *state*, such as "blank" (states.py). A *pattern* is a kind of error, a field and a state. It
is strong if that state is much commoner among those errors than among the right links (shares.py).

The pairs come from a gold standard (gold_pairs.py), or from an audit's weighted sample.
"""
