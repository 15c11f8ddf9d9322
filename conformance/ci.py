"""Whether this is a CI server, which must not record a golden, and whose terminal is a log that others read."""

import os

# Most servers set the first. Jenkins, Azure Pipelines and TeamCity may set only their own.
SETTINGS = ("CI", "JENKINS_URL", "TF_BUILD", "TEAMCITY_VERSION", "GITHUB_ACTIONS", "GITLAB_CI")


def in_ci() -> bool:
    return any(os.environ.get(name, "").casefold() not in ("", "0", "false", "no") for name in SETTINGS)
