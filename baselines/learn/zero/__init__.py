"""Learning from a search: self-play as in AlphaZero, and the imitation of a teacher."""
