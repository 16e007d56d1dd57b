"""The dashboard's sign-in. It lies outside `/v1`, since its caller has no key yet."""

from fastapi import APIRouter, Response

from slipmap.schemas import NewKey
from slipmap.schemas.views import SignIn
from slipmap.service import sign_ins
from slipmap_api.dependencies import BackendDep
from slipmap_api.problems import documented

router = APIRouter(tags=["keys"])

_PROBLEMS = documented({401: "The token is used or expired.", 422: "No token.", "4XX": "Other."})


@router.post("/session", status_code=201, responses=_PROBLEMS)
def start_session(sign_in: SignIn, response: Response, backend: BackendDep) -> NewKey:
    """Exchange the token of a sign-in link, once, for a key that lasts 12 hours."""
    response.headers["Cache-Control"] = "no-store"
    return sign_ins.start_session(backend.database, sign_in.token)
