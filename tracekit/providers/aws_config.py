"""These are the settings by which an AWS SDK finds Bedrock and signs for it, from the environment and profiles."""

import configparser
import os
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cached_property

SERVICE_VARIABLE = "AWS_ENDPOINT_URL_BEDROCK_RUNTIME"
_GENERAL_VARIABLE = "AWS_ENDPOINT_URL"
_IGNORE_SETTING = "ignore_configured_endpoint_urls"


class AwsConfig:
    """The AWS settings of one environment. A file that is missing or can't be parsed has none."""

    def __init__(self, environ: Mapping[str, str]) -> None:
        self._environ = environ

    @property
    def region(self) -> str:
        from_environment = self._environ.get("AWS_REGION") or self._environ.get("AWS_DEFAULT_REGION")
        return from_environment or self._profile.get("region") or "us-east-1"

    @property
    def ignores_endpoints(self) -> bool:
        """Whether the SDK is told to pass over every endpoint that a variable or a profile sets."""
        return self._is_on(_IGNORE_SETTING)

    @property
    def profile_sets_endpoints(self) -> bool:
        return "endpoint_url" in self._profile or "services" in self._profile

    def bedrock_url(self) -> str:
        """Return the base URL that boto3 would use for Bedrock."""
        configured = None if self.ignores_endpoints else self._configured_bedrock_url()
        service = "bedrock-runtime-fips" if self._is_on("use_fips_endpoint") else "bedrock-runtime"
        domain = "amazonaws.com.cn" if self.region.startswith("cn-") else "amazonaws.com"
        return configured or f"https://{service}.{self.region}.{domain}"

    def variables_to_obey_endpoint(self) -> dict[str, str]:
        """Return the variables that make an SDK which ignores endpoints obey Bedrock's, and still no other."""
        blanked = {name: "" for name in self._environ if name.startswith(_GENERAL_VARIABLE)}
        return blanked | {f"AWS_{_IGNORE_SETTING.upper()}": "false"}

    def secret_keys(self, key_id: str) -> Iterator[str]:
        """Yield the secret keys that the variables and all the profiles have for an access key id."""
        if self._environ.get("AWS_ACCESS_KEY_ID") == key_id:
            yield self._environ.get("AWS_SECRET_ACCESS_KEY", "")
        for profile in [*self._credentials.values(), *self._config.values()]:
            if profile.get("aws_access_key_id") == key_id:
                yield profile.get("aws_secret_access_key", "")

    def _configured_bedrock_url(self) -> str | None:
        return (
            self._environ.get(SERVICE_VARIABLE)
            or self._environ.get(_GENERAL_VARIABLE)
            or self._service_settings().get("endpoint_url")
            or self._profile.get("endpoint_url")
        )

    def _is_on(self, setting: str) -> bool:
        value = self._environ.get(f"AWS_{setting.upper()}", self._profile.get(setting, ""))
        return value.lower() == "true"

    def _service_settings(self) -> dict[str, str]:
        """Return the indented settings under `bedrock_runtime` in the profile's services section."""
        section = self._config.get(f"services {self._profile.get('services')}", {})
        lines = [line.partition("=") for line in section.get("bedrock_runtime", "").splitlines()]
        return {name.strip(): value.strip() for name, _, value in lines}

    @cached_property
    def _profile(self) -> dict[str, str]:
        name = self._environ.get("AWS_DEFAULT_PROFILE") or self._environ.get("AWS_PROFILE") or "default"
        settings = self._config.get(f"profile {name}", {})
        if name == "default":
            settings = self._config.get("default", {}) | settings
        # A profile's settings may stand beside its keys too, and those win.
        return settings | self._credentials.get(name, {})

    @cached_property
    def _credentials(self) -> dict[str, dict[str, str]]:
        return self._sections("AWS_SHARED_CREDENTIALS_FILE", "credentials")

    @cached_property
    def _config(self) -> dict[str, dict[str, str]]:
        return self._sections("AWS_CONFIG_FILE", "config")

    def _sections(self, variable: str, default_name: str) -> dict[str, dict[str, str]]:
        """Read the sections of one of the two files, by their names without quotes or extra spaces."""
        path = self._environ.get(variable) or f"~/.aws/{default_name}"
        if path.startswith("~/"):
            home = self._environ.get("HOME") or self._environ.get("USERPROFILE")
            if not home:
                return {}
            path = home + path[1:]
        parser = configparser.RawConfigParser(strict=False)
        with suppress(configparser.Error, UnicodeError):
            parser.read(os.path.expanduser(path))
            return {" ".join(name.replace('"', "").split()): dict(parser[name]) for name in parser.sections()}
        return {}
