"""What `start` keeps in its data folder, by which the other commands find its servers."""

from pathlib import Path
from urllib.parse import urlsplit

from pydantic import BaseModel, SecretStr, ValidationError

from label_studio_dav.errors import DavError, InputError
from label_studio_dav.settings import Environment

_FILE = "start.json"


class Started(BaseModel):
    """The options of the latest `start`, and the token of its Label Studio."""

    studio_port: int = 8080
    port: int = 9090
    public_url: str = ""
    allow_private: bool = False
    studio_token: str = ""

    @classmethod
    def load(cls, folder: Path) -> Started | None:
        """None if `start` has never run there."""
        file = folder.expanduser() / _FILE
        try:
            return cls.model_validate_json(file.read_bytes())
        except FileNotFoundError, NotADirectoryError:
            return None
        except OSError, ValidationError:
            raise DavError(f"{file} cannot be read. Make it readable, or replace its content with {{}}.") from None

    def save(self, folder: Path) -> None:
        """Write it whole, for this user alone."""
        draft = folder / f"{_FILE}.new"
        draft.touch(mode=0o600)
        draft.write_text(self.model_dump_json(indent=2))
        draft.replace(folder / _FILE)

    @property
    def studio_url(self) -> str:
        """Label Studio's address on this machine."""
        return f"http://127.0.0.1:{self.studio_port}"

    @property
    def backend_url(self) -> str:
        """The address of the backend and the console."""
        return f"http://127.0.0.1:{self.port}"


def with_started(environment: Environment) -> Environment:
    """The environment, with the Label Studio that `start` keeps in its data folder, if it keeps one."""
    started = Started.load(environment.data_dir)
    if started is None:
        return environment
    own = (f"127.0.0.1:{started.studio_port}", f"localhost:{started.studio_port}", urlsplit(started.public_url).netloc)
    if "studio_url" in environment.model_fields_set and urlsplit(environment.studio_url).netloc not in own:
        # Its projects would take the place of those with the same numbers in the store.
        raise InputError(
            f"LABEL_STUDIO_URL names another Label Studio than the one that `start` keeps in {environment.data_dir}. "
            "Unset it, or set DAV_DATA_DIR to a folder for that other one."
        )
    found = {
        "studio_url": started.studio_url,
        "studio_token": SecretStr(started.studio_token),
        "studio_link": started.public_url or environment.studio_link,
    }
    return environment.model_copy(update=found)
