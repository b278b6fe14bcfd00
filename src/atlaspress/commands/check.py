"""`atlaspress check`."""

import click

_MOST_SHOWN = 40


@click.command()
@click.argument("atlas_or_url")
def command(atlas_or_url: str) -> None:
    """Say whether an atlas is whole, or a host serves it properly.

    A folder's files are compared with their checksums. The exit status is 1 if there are faults.

    \b
    Examples:
      atlaspress check my-atlas
      atlaspress check https://example.org/my-atlas/
    """
    from atlaspress.checking import check, is_url

    faults = check(atlas_or_url)
    hosted = is_url(atlas_or_url)
    if not faults:
        click.echo(f"{atlas_or_url} is {'served properly' if hosted else 'whole'}.")
        return
    click.echo("\n".join(faults[:_MOST_SHOWN]))
    if len(faults) > _MOST_SHOWN:
        click.echo(f"… and {len(faults) - _MOST_SHOWN} more.")
    if not hosted:
        click.echo("Copy the atlas again, or delete the .cache folder beside it and rebuild.")
    raise SystemExit(1)
