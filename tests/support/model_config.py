"""Edits a model folder's config.json."""

import json


def edit_config(folder, *, remove=(), **changes):
    path = folder / "config.json"
    kept = {key: value for key, value in json.loads(path.read_text()).items() if key not in remove}
    path.write_text(json.dumps(kept | changes))
