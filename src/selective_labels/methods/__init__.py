"""Ways to estimate a model's failure curve. None of them sees a hidden outcome."""
