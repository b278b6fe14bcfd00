"""Trading a secret for a cookie: the author's token, or a reviewer's link."""

from flask import Blueprint, abort, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue
from werkzeug import Response

from atlaspress.atlas.lineage import id_in
from atlaspress.server.access import COOKIE_PREFIX
from atlaspress.server.context import current

blueprint = Blueprint("sign_in", __name__)

_SESSION_DAYS = 30
_REVIEW_DAYS = 365


@blueprint.post("/author/sign-in")
def sign_in() -> ResponseReturnValue:
    keys = current().keys
    key = keys.find(request.form.get("token", "").strip())
    if not key or key.kind != "author":
        return render_template("author/sign_in.html", refused=True), 403
    response = redirect(url_for("author.dashboard"), 303)
    set_cookie(response, "author", keys.issue("session", days=_SESSION_DAYS), _SESSION_DAYS)
    return response


@blueprint.post("/author/sign-out")
def sign_out() -> Response:
    held = current().access.rights(request.environ).keys
    current().keys.revoke(*(key for key in held if key.kind == "session"))
    response = redirect(url_for("author.dashboard"), 303)
    set_cookie(response, "author", "", days=0)
    return response


@blueprint.get("/r/<secret>")
def review(secret: str) -> Response:
    key = current().keys.find(secret)
    if not key or not key.atlas:
        abort(404, "This reviewer link has ended, or was not copied whole. Ask for a new one.")
    response = redirect(f"{request.script_root}/v/{id_in(key.atlas)}/")
    set_cookie(response, f"review-{key.atlas}", secret, _REVIEW_DAYS)
    return response


def set_cookie(response: Response, name: str, secret: str, days: int) -> None:
    """Have the browser show a secret with its later requests."""
    address = current().address
    response.headers["Cache-Control"] = "no-store"
    response.set_cookie(
        COOKIE_PREFIX + name,
        secret,
        max_age=days * 86400,
        path=address.prefix or "/",
        secure=address.url.startswith("https:"),
        httponly=True,
        samesite="Lax",
    )
