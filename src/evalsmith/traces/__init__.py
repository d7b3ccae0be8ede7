"""Read what a model or an agent logged: its calls, its answer and what it used."""
