"""R functions whose job scipy or statsmodels does. Each case shows the options that give R's numbers."""
