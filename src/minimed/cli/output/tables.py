from minimed.formatting import humanize as humanize
