"""`atlaspress upload`."""

from pathlib import Path

import click


@click.command()
@click.argument("folder", type=Path)
@click.argument("destination")
@click.option("--endpoint", metavar="URL", help="The address of any S3 store but Amazon's.")
def command(folder: Path, destination: str, endpoint: str | None) -> None:
    """Upload a static site, or an atlas, to an S3 object store.

    Only what has changed is sent. The keys come from AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY,
    or from the AWS configuration files.

    \b
    Example:
      atlaspress upload my-site s3://my-bucket/olfactory
    """
    from atlaspress.conversion.progress import progress
    from atlaspress.server.hosting.upload import upload

    count = upload(folder, destination, endpoint=endpoint, progress=progress)
    click.echo(f"Sent {count} files. To test the host, run 'atlaspress check' on its web address.")
