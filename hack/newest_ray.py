"""Print the newest release of Ray on PyPI, as `make e2e RAY=` takes it: `python -m hack.newest_ray`."""

from hack.local import images
from hack.process import run_main


def main() -> None:
    version = images.release_on_pypi("ray")["version"]
    images.ray_image(version)  # This refuses a version that names no image.
    print(version)


if __name__ == "__main__":
    run_main(main)
