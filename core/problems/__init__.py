"""Problems: each scores a whole population."""
