"""Why an agent loses: its moves in many games, judged and summed up."""
