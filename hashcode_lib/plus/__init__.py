"""HashCodePlus, our extension of HASH-CODE. It is not in the paper."""
