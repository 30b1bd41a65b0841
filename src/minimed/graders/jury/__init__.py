"""Define the jury: which models judge, what they are asked, and how their verdicts are read.

A judge is a model that grades another model's response, and the jury is all the judges of a run. A verdict is one
judge's grades for one response, with a grade for each axis, such as accuracy or clarity.
"""
