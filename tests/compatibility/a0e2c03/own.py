from pathlib import Path


def model(prompt):
    Path("asked.log").touch()
    return "B" if "No " in prompt else "Yes"


def metric(instance, reply):
    return {"size": len(reply)}
