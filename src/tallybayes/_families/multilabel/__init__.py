"""What a block says for each label against all the rows that lack it.

In a multi-label model's tallies, class 0 holds every row once, and class `k + 1` the rows with label `k`.
The difference between the two is the label's complement, which is therefore never counted or stored.
"""
