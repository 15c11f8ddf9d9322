"""The cases, laid out like pyimpl. Every module in here is searched for them.

A module of cases is one family, and imports no other. What families share is in `datasets` (here, or in a subject's
folder), `r_code`, `strategies` and `tolerances`.
"""
