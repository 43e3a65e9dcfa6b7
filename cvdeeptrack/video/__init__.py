"""Reading, drawing and writing footage, and the rendered demo scene."""
