"""A study: a folder that holds a linkage's runs, answers and results, month after month.

A *run* is one output of the matcher, with its records. It is reviewed in *rounds*. The first round
asks about a sample, and the later ones ask the rechecks and any worklist. When nothing is left to
ask, the run is *done*, and its corrected clusters are *delivered*. All figures come from `Audit`.

study.py has the public class, which calls one of two steps:

- adding.py adds a run. It stores its input (copies.py), and finds the records that it shares with
  earlier runs (lineage.py, identity.py).
- updating.py reads the answers (inbox.py), and sets them against the drawn sheets (ledger.py). It
  draws what is due (drawing.py), or else gives the clusters their ids (delivery.py). Then it writes
  the files that people open (pages.py, results.py).

state.py describes what a study remembers, and folder.py says where. Everything else is worked out
anew from the files in answers/, which pdeval only reads.
"""
