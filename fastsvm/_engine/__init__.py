"""The compiled engine: a `.pxd` contract and a `.pyx` body for each idea."""
