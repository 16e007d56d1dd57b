"""Requests that many tests send, and readings of their replies."""

from pathlib import Path

import rasterio

QUICK = {"factors": ["slope", "elevation"], "models": ["logistic"]}
"""The settings of an experiment that is over in a moment."""


def upload_area(api, area):
    """Import a study area, and return its part of a spec."""
    jobs = {"dem": api.upload(area.dem), "inventory": api.upload(area.inventory)}
    return {role: api.finish(job)["id"] for role, job in jobs.items()}


def post_form(api, *parts, **headers):
    """Send pairs of a field and a path or text to `from-files`."""
    files = [
        (field, (value.name, value.read_bytes()) if isinstance(value, Path) else (None, value))
        for field, value in parts
    ]
    return api.post("/v1/experiments/from-files", files=files, headers=headers)


def pixels(api, job, name="susceptibility.tif"):
    with rasterio.MemoryFile(api.get(job["files"][name]).content) as file, file.open() as raster:
        return raster.read(1)


def refusal(response, status):
    """Check that a reply is an RFC 9457 problem, and return its message."""
    assert response.status_code == status, response.text
    assert response.headers["content-type"] == "application/problem+json"
    problem = response.json()
    assert (problem["status"], problem["request_id"]) == (status, response.headers["x-request-id"])
    return problem["detail"]
