"""Posting a page's form as a browser does."""

import html
import re


def hidden_fields(client, url):
    """Those of the page's forms, as drawn now."""
    pairs = re.findall(r'<input type="hidden" name="(\w+)" value="([^"]*)"', client.get(url).text)
    return {name: html.unescape(value) for name, value in pairs}
