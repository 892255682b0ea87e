# The best setting of docs/studies/breeding.md: fewer children, and far gentler mutation.
base: bs
breeding_ratio: 0.2
variance_first: 0.0001
